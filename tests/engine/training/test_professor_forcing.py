import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from engine import train
from engine.models.families.recurrent import RecurrentConfig
from engine.models.weights import new_model
from engine.runs.monitor import RunMonitor
from engine.system.errors import SettingError
from engine.training.professor_forcing import ProfessorForcing, run_freely
from tests.engine.training.small_runs import last_weights

LENGTHS = torch.tensor([5, 2, 4, 5, 1])


def gradients(monkeypatch, wrong):
    """Of the model's states and of the discriminator, as given and as the paper's two losses have them."""
    torch.manual_seed(0)
    professor = ProfessorForcing(8, weight=0.5)
    forced, free = (torch.randn(5, 5, 8, requires_grad=True) for _ in range(2))
    # These offsets settle which of its ten verdicts are right.
    offsets = torch.tensor([-1.0] * wrong + [1.0] * (5 - wrong) + [-1.0] * 5)
    judge = professor.discriminator.forward
    monkeypatch.setattr(professor.discriminator, "forward", lambda *given: judge(*given) + offsets)
    parameters = list(professor.parameters())
    loss = professor(forced, free, LENGTHS)
    assert loss == 0
    assert professor.take_accuracy() == pytest.approx(1 - wrong / 10)
    loss.backward()
    assert forced.grad is None

    logits = professor.discriminator(torch.cat([forced, free]), LENGTHS.repeat(2))
    telling = cross_entropy(logits, torch.tensor([1.0] * 5 + [0.0] * 5), reduction="sum")
    fooling = 0.5 * cross_entropy(logits[5:], torch.ones(5), reduction="sum")
    expected = torch.cat([each.flatten() for each in torch.autograd.grad(telling, parameters, retain_graph=True)])
    given = torch.cat([each.grad.flatten() for each in parameters])
    return (free.grad, torch.autograd.grad(fooling, free)[0]), (given, expected)


@pytest.mark.parametrize(("wrong", "learners"), [(0, (1, 0)), (1, (1, 1)), (3, (0, 1))])
def test_each_player_gets_its_own_gradient_within_the_papers_limits(monkeypatch, wrong, learners):
    for (given, expected), learns in zip(gradients(monkeypatch, wrong), learners, strict=True):
        assert expected.abs().max() > 0
        torch.testing.assert_close(given, learns * expected)


def test_a_free_run_is_fed_samples_of_its_own_predictions(monkeypatch):
    torch.manual_seed(0)
    config = RecurrentConfig(
        vocab_size=6, pad_id=0, start_id=0, end_id=3, d_model=8, encoder_layers=1, decoder_layers=1
    )
    model = new_model(config).eval()
    torch.nn.init.normal_(model.output.bias)
    source = torch.tensor([[4, 5, 3]]).expand(4000, -1)
    fed = []
    advance = model.advance
    monkeypatch.setattr(model, "advance", lambda tokens, state: fed.append(tokens) or advance(tokens, state))
    states = run_freely(model, source, 3)
    torch.testing.assert_close(states, model.features(source, torch.cat(fed, 1)))
    shares = fed[1].flatten().bincount(minlength=6) / 4000
    torch.testing.assert_close(shares, model.output(states[0, 0]).softmax(0).detach(), atol=0.03, rtol=0)


def test_a_run_draws_the_discriminators_curve_and_keeps_it_out_of_the_model(new_run):
    plain, taught = (new_run(family="recurrent", professor_forcing=weight, steps=6) for weight in (0, 1))
    monitors = []
    for run in (plain, taught):
        train(run.folder)
        monitors.append(RunMonitor(run))
        monitors[-1].poll()
    assert [len(each) for each in monitors[0].curve("train", "discriminator")] == [0, 0]
    steps, accuracy = monitors[1].curve("train", "discriminator")
    assert list(steps) == [1, 2, 3, 4, 5, 6] and all(0.2 < each <= 1 for each in accuracy)
    assert last_weights(plain).keys() == last_weights(taught).keys()


@pytest.mark.parametrize("settings", [{"family": "transformer"}, {"family": "recurrent", "teacher_forcing_end": 0.5}])
def test_it_is_refused_where_it_has_no_meaning(new_run, settings):
    with pytest.raises(SettingError, match="professor_forcing"):
        new_run(professor_forcing=1, **settings)
