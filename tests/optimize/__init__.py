"""Programs that the optimising passes rearrange."""
