"""How often the gate is right. Each module is a command, and docs/gate.md has the results."""
