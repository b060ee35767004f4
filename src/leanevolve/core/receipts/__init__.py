"""The typed results that commands put in their receipts."""
