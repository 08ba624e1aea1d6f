"""What every other package stands on: errors, config, tables, the workspace."""
