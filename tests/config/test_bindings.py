import pytest

from bayesgan_tf.config.bindings import read_bindings, require_effect

OPERATIVE = read_bindings("""
steps = 10
step_size/Anneal.end = 0.5
Sampler.step_size = @step_size/Anneal()
mlp_generator.widths = (4,)
""")


@pytest.mark.parametrize(
    "binding",
    [
        "steps = 10",
        "Anneal.end = 5e-1",
        "step_size/schedules.Anneal.end = 0.5",
        "Sampler.step_size = @step_size/schedules.Anneal()",
        "mlp_generator.widths = [4]",
    ],
)
def test_effective_binding_is_accepted(binding):
    assert require_effect(read_bindings(binding), OPERATIVE) is None


@pytest.mark.parametrize("allow_unused", [False, True])
def test_overridden_binding_is_rejected(allow_unused):
    with pytest.raises(ValueError, match=r"step_size/Anneal\.end overrides it"):
        require_effect(read_bindings("Anneal.end = 7e-5"), OPERATIVE, allow_unused)


@pytest.mark.parametrize("binding", ["flip = True", "other/Anneal.end = 0.5", "Augment.zoom = 1"])
def test_unused_binding_is_rejected_unless_allowed(binding):
    require_effect(read_bindings(binding), OPERATIVE, allow_unused=True)
    with pytest.raises(ValueError, match="has no effect on this command"):
        require_effect(read_bindings(binding), OPERATIVE)
