"""Short hashes of facts, which stay the same between runs and machines."""

import hashlib
import json
from typing import Any


def digest(*facts: Any) -> str:
    text = json.dumps(facts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
