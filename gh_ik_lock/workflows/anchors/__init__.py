"""IK anchors: empties that take over a character's limb. Each activation is an ordinary lock."""
