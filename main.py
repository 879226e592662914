"""`python main.py` is `beamscope`."""

from app.entry import main

if __name__ == "__main__":
    main()
