import subprocess
import sys

import numpy as np
import pytest
from helpers.runs import run_command

import bayesgan_tf


@pytest.mark.parametrize("name", ["photos", "vectors"])
def test_saved_model_generates_and_classifies_with_tensorflow_alone(name, request, tmp_path):
    workdir = request.getfixturevalue(name)
    assert run_command("--mode=export", f"--workdir={workdir}", f"--out={tmp_path / 'model'}") == 0
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["bayesgan_tf", "tensorflow_probability", "gin"]))
        import numpy as np, tensorflow as tf
        model = tf.saved_model.load("model")
        samples = model.generate(300, 7)
        served = model.signatures["serving_default"](examples=samples)
        np.savez("out.npz", samples=samples, probabilities=model.classify(samples)["probabilities"],
                 uncertainty=served["uncertainty"], novelty=served["novelty"],
                 one_class=model.generate_class(5, 7, 1), seed_0=model.generate(2),
                 classes=[name.decode() for name in served["classes"].numpy()])
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    posterior, out = bayesgan_tf.load(workdir, "float32"), np.load(tmp_path / "out.npz")
    expected = posterior.generate(300, 7)
    tolerance = 1 if name == "photos" else 1e-4
    np.testing.assert_allclose(out["samples"] * 1.0, expected, atol=tolerance)
    np.testing.assert_allclose(out["seed_0"] * 1.0, posterior.generate(2), atol=tolerance)
    expected = posterior.generate(5, 7, label=posterior.classes[1])
    np.testing.assert_allclose(out["one_class"] * 1.0, expected, atol=tolerance)
    probabilities, uncertainty = posterior.classify(out["samples"])
    np.testing.assert_allclose(out["probabilities"], probabilities, atol=1e-4)
    np.testing.assert_allclose(out["uncertainty"], uncertainty, atol=1e-4)
    _, novelty = posterior.predict(out["samples"], return_novelty=True)
    np.testing.assert_allclose(out["novelty"], novelty, rtol=1e-3, atol=1e-2)
    assert out["classes"].tolist() == [posterior.classes[k] for k in probabilities.argmax(1)]
