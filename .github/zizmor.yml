rules:
  unpinned-uses:
    config:
      policies:
        actions/*: ref-pin # GitHub's own, which a workflow trusts as it trusts the runner
