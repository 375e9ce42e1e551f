# Verilator writes many files, and g++ takes half a second to read the headers of each. These rules
# join them into two: the code of each cycle, and that of the start.
includes = for name in $(1); do echo "\#include \"$$name.cpp\""; done

# Most of a core is idle in any cycle, so each `if` is marked as unlikely. The code that does run
# then lies together, which saves a fifth of the time.
fast.cpp:
	echo '#include "Vtop__Syms.h"' > $@
	echo '#define if(...) if (VL_UNLIKELY((__VA_ARGS__)))' >> $@
	$(call includes,$(VM_CLASSES_FAST) $(VM_SUPPORT_FAST)) >> $@
	echo '#undef if' >> $@

slow.cpp:
	$(call includes,$(VM_CLASSES_SLOW) $(VM_SUPPORT_SLOW)) > $@

# Clang, which is g++ on macOS, lays code out in this way unasked, and refuses the option.
LAYOUT := -freorder-blocks-algorithm=stc
CXXFLAGS += $(if $(findstring clang,$(shell $(CXX) --version)),,$(LAYOUT))
