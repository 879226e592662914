@echo off
rem Opens the window. Arguments go to `beamscope`.
py -3 "%~dp0bootstrap.py" start %*
