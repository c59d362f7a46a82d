import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from support import drop_in, seasonal, weights


class Trace(Callback):
    def __init__(self):
        self.steps = []

    def on_train_batch_end(self, trainer, module, *_):
        floats = (value for value in module.state_dict().values() if value.is_floating_point())
        self.steps.append(torch.cat([value.flatten().double() for value in floats]))


def by_hand(steps):
    """At power 4, step t counts in proportion to t (t + 1) (t + 2) (t + 3)."""
    t = torch.arange(1.0, len(steps) + 1).double()
    shares = t * (t + 1) * (t + 2) * (t + 3)
    return shares @ torch.stack(steps) / shares.sum()


def floats(model):
    values = model.model.state_dict().values()
    return torch.cat([value.flatten().double() for value in values if value.is_floating_point()])


@pytest.mark.parametrize("settings", [{}, {"norm_type": "TimeBatchNorm2d"}])
def test_the_model_ends_on_the_average_of_an_unchanged_training(settings):
    traces = Trace(), Trace()
    averaged, _ = (
        drop_in(
            "TSMixerModel", augment=text, n_epochs=4, trainer={"callbacks": [trace]}, **settings
        ).fit(seasonal(), val_series=seasonal(seed=1))
        for text, trace in zip(("cz + average", "cz"), traces, strict=True)
    )
    assert all(map(torch.equal, traces[0].steps, traces[1].steps))
    torch.testing.assert_close(floats(averaged), by_hand(traces[1].steps), atol=1e-5, rtol=0)


def test_early_stopping_ends_on_the_average_so_far():
    trace, stop = Trace(), EarlyStopping("val_loss", min_delta=9, patience=2)
    model = drop_in(augment="average", n_epochs=50, trainer={"callbacks": [trace, stop]})
    model.fit(seasonal(), val_series=seasonal(seed=1))
    assert len(trace.steps) == 9
    torch.testing.assert_close(floats(model), by_hand(trace.steps), atol=1e-5, rtol=0)


def test_validation_sees_the_average_so_far():
    class Validated(Trace):
        def on_validation_batch_start(self, trainer, module, *_):
            self.seen = torch.cat([value.flatten() for value in module.state_dict().values()])

    trace = Validated()
    model = drop_in("DLinearModel", augment="average", n_epochs=2, trainer={"callbacks": [trace]})
    model.fit(seasonal(), val_series=seasonal(seed=1))
    torch.testing.assert_close(trace.seen.double(), by_hand(trace.steps), atol=1e-6, rtol=0)


def test_accumulated_batches_count_as_one_step():
    trace = Trace()
    trainer = {"callbacks": [trace], "accumulate_grad_batches": 3}
    model = drop_in("DLinearModel", augment="average", n_epochs=3, trainer=trainer).fit(seasonal())
    torch.testing.assert_close(floats(model), by_hand(trace.steps[2::3]), atol=1e-6, rtol=0)


@pytest.mark.parametrize("validated", [False, True])
def test_a_checkpoint_holds_the_average_and_resumes_exactly(validated):
    def fit(model, **options):
        options |= {"val_series": seasonal(seed=1)} if validated else {}
        return model.fit(seasonal(), dataloader_kwargs={"shuffle": False}, **options)

    text, saved = "simulate + average", {"save_checkpoints": True, "work_dir": "."}
    whole = fit(drop_in(augment=text, n_epochs=4))
    half = fit(drop_in(augment=text, n_epochs=2, model_name="half", **saved))
    loaded = type(half).load_from_checkpoint("half", ".", best=False)
    assert torch.equal(weights(loaded), weights(half))
    torch.testing.assert_close(weights(fit(loaded, epochs=4)), weights(whole))


def test_a_weights_only_checkpoint_holds_the_average():
    trace, saving = Trace(), ModelCheckpoint(".", "weights", save_weights_only=True)
    trainer = {"callbacks": [trace, saving], "enable_checkpointing": True}
    drop_in("DLinearModel", augment="average", n_epochs=3, trainer=trainer).fit(seasonal())
    saved = torch.load("weights.ckpt", weights_only=False)["state_dict"].values()
    found = torch.cat([value.flatten().double() for value in saved])
    torch.testing.assert_close(found, by_hand(trace.steps), atol=1e-6, rtol=0)
