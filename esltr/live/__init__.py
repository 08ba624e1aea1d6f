"""The live experiment: assignment, team draft, the gateway and its event log."""
