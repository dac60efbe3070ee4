"""The commands of `tonti`. They import heavy modules when run, so that --help is quick."""
