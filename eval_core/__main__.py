"""`python -m eval_core` is the `nightrank` command."""

from eval_core.cli.main import main

if __name__ == "__main__":
    main()
