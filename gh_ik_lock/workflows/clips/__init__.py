"""Jobs on whole clips: root motion, loops, and cleaning every action of a rig or a file."""
