import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(("user_value", "expected"), [(None, "1 true"), ("0", "0 0")])
def test_command_sets_defaults_that_the_user_can_override(user_value, expected):
    names = "TF_ENABLE_ONEDNN_OPTS", "TF_FORCE_GPU_ALLOW_GROWTH"
    environment = {name: value for name, value in os.environ.items() if name not in names}
    environment |= dict.fromkeys(names if user_value else (), user_value)
    script = f"""if True:
        import atexit, os, bayesgan_tf.cli
        atexit.register(lambda: print(*map(os.environ.get, {names})))
        bayesgan_tf.cli.main()
    """
    process = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert process.stdout.strip() == expected
