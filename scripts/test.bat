@echo off
rem Runs ruff, mypy, import-linter and pytest. With arguments, pytest alone, which gets them.
py -3 "%~dp0bootstrap.py" test %*
