"""What earlier incidents have to say of this one."""
