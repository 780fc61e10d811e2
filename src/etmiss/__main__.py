"""``python -m etmiss`` is the command line."""

from etmiss.cli import main

if __name__ == "__main__":
    main(prog_name="etmiss")
