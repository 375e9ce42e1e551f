"""Designs as format version 1 stored them, in run folders and in checkpoints."""

import hashlib
from typing import Any

# Version 1 had none of these keys. With these values, its networks give the answers that they gave.
READOUT_KEYS = {"second_look": False, "bounded_leeway": False, "prior": False}
RULE_KEYS = READOUT_KEYS | {"lateral": False, "confidence": False, "adapt": False}
_RULES_WITH_THEM = ("selective", "nearest-prototype")
_DATA_KEYS = {"ignore_columns", "keep_columns", "header", "label_case", "keep_labels"}
_DATA_KEYS |= {"window", "hop", "rate", "sensor_size", "duration"}
RUN_HEADER = "# Resolved by Spikewright: every key of this run.\n"


def upgrade_keys(keys: dict[str, Any]) -> dict[str, Any]:
    """The keys of a stored design, with each later key at the value that version 1 implied."""
    rule = keys.get("rule")
    if isinstance(rule, dict) and rule.get("kind") in _RULES_WITH_THEM:
        keys = keys | {"rule": RULE_KEYS | rule}
    keys = keys | {"network": {"spare_outputs": 0} | keys.get("network", {})}
    return {"front_end": {"kind": "none"}} | keys


def stored_fingerprint(design: Any) -> str:
    """The fingerprint that version 1 wrote into the result files of this `Design`."""
    later = {"front_end": True, "backbone": True, "data": _DATA_KEYS, "network": {"spare_outputs"}}
    if design.rule.kind in _RULES_WITH_THEM:
        later["rule"] = set(RULE_KEYS)
    text = design.model_dump_json(
        exclude=dict.fromkeys(("preset", "hardware", "energy"), True) | later
    )
    return hashlib.sha256(text.encode()).hexdigest()[:16]
