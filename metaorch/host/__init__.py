"""Git, worktrees, the sandbox, toolchains and the journal."""
