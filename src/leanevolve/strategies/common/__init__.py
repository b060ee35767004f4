"""What the strategies share: prompts, model calls, drafts and lemma search."""
