from pathlib import Path

import pytest

# The toy's flip-flop in other units, on templates of the same names whose axes are swapped.
FLOPS = """
library (flops) {
  time_unit : "1ns"; voltage_unit : "1V"; leakage_power_unit : "1nW";
  capacitive_load_unit (1, pf); nom_voltage : 0.9;
  default_input_pin_cap : 0.001; default_cell_leakage_power : 100;
  lu_table_template (delay) {
    variable_1 : input_net_transition; variable_2 : total_output_net_capacitance;
    index_1 ("0.1, 0.3"); index_2 ("0.01, 0.02");
  }
  power_lut_template (energy) { variable_1 : total_output_net_capacitance; index_1 ("1, 2"); }
  cell (FLOP) {
    area : 9;
    ff (S, SN) { clocked_on : "CK"; next_state : "D"; }
    pin (D) { direction : input; }
    pin (CK) {
      direction : input; clock : true;
      internal_power () { power (scalar) { values ("0.003"); } }
    }
    pin (QN) {
      direction : output; function : "SN";
      timing () {
        related_pin : "CK"; timing_type : rising_edge;
        cell_rise (delay) { values ("0.2, 0.3", "0.25, 0.35"); }
        cell_fall (delay) { values ("0.2, 0.3", "0.25, 0.35"); }
        rise_transition (delay) { values ("0.2, 0.3", "0.25, 0.35"); }
        fall_transition (delay) { values ("0.2, 0.3", "0.25, 0.35"); }
      }
      internal_power () {
        related_pin : "CK";
        power (energy) { index_1 ("0.01, 0.02"); values ("0.002, 0.004"); }
      }
    }
  }
}
"""


@pytest.fixture
def split_toy(tmp_path):
    """A folder with the cells of toy.lib in two files."""
    text = Path(__file__).with_name("toy.lib").read_text()
    folder = tmp_path / "split"
    folder.mkdir()
    (folder / "flops.lib").write_text(FLOPS)
    without_flop = text[: text.index("cell (FLOP)")] + text[text.index("cell (RAM") :]
    (folder / "gates.lib").write_text(without_flop)
    return folder
