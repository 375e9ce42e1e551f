"""The rules that ours and the papers' are compared with."""
