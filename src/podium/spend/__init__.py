"""What model calls cost, and whether a run can afford the next one."""
