"""The control rig that Add IK Controls puts on a plain skeleton."""
