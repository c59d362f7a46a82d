"""What `auto` kept or dropped, and why, in plain words."""

from darts_cz.augmenters.auto.check import Checked

LESSONS = {
    "mixup": "a blend of two windows has the blend of their futures",
    "flip": "a trend can turn",
    "scale": "swings can grow",
    "walk": "the latest level counts most",
    "gaussian": "noise is not worth memorising",
    "simulate": "the series could have gone other ways",
    "level": "the same pattern can occur at another level",
}
AVERAGED = "Kept average, which steadies a network's weights and changes no data."


def notes_on(result: Checked, components: int) -> list[str]:
    notes = []
    for part, harm, kind in result.dropped:
        subject = f"component {harm.component} (counted from 0)" if components > 1 else "the series"
        if kind == "belies a cause":
            reason = f"{subject} follows a covariate or another component, and not its own level"
        elif kind == "gains nothing":
            reason = "it showed no clear gain on held-out real windows, which here it must"
        else:
            reason = (
                f"with it, a simple model's error on held-out real windows of {subject} was "
                f"{harm.ratio:.2f} times that with no augmentation"
            )
        notes.append(f"Dropped {part.name}, which teaches that {LESSONS[part.name]}: {reason}.")
    notes += [f"Kept {part.name}, which teaches that {LESSONS[part.name]}." for part in result.kept]
    if not result.kept:
        return notes or ["No window is changed: there are many, or they hardly vary."]
    if result.harm is None:
        return [*notes, "Nothing was checked, as that needs whole series and more windows."]
    return [
        *notes,
        f"With what was kept, a simple model's error on held-out real windows was "
        f"{result.harm.ratio:.2f} times that with no augmentation, which is no clear harm.",
    ]
