"""Scenes and measurements that the tests share."""
