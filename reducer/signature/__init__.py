"""What makes two failures the same one."""
