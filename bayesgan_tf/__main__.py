"""`python -m bayesgan_tf` is the `bayesgan-tf` command."""

from bayesgan_tf.cli import main

if __name__ == "__main__":
    main()
