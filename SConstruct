"""`scons` builds the example; `scons run` runs it on the host and on the emulators."""

SConscript("example_project/SConscript")
