"""Runs the `bayesgan-tf` command from a checkout. See `python main.py --help`."""

from bayesgan_tf.cli import main

if __name__ == "__main__":
    main()
