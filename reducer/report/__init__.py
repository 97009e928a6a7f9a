"""The files that people read: the bug report, the regression test and the web pages."""
