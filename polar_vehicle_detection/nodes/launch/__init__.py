"""Plans and supervises a rig's processes."""
