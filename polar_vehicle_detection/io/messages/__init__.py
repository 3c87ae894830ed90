"""Stamped data to and from the fields of ROS messages."""
