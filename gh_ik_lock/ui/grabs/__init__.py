"""Moving a lock's point from Pose Mode: by its gizmo, or by grabbing the locked bone."""
