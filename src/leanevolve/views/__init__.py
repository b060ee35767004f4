"""What people look at: the terminal, the HTML report and the wiki."""
