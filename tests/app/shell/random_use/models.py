"""Other models, tasks, prompts and settings, and the window around the page."""

from tests.app.shell.random_use.user import Action
from tests.builders import llama_config, recurrent_config, t5_config, write_random_model

_PROMPTS = ["Say: {text}", "{text}\\n🦊", "It has no place for the text.", ""]


def actions(user, ledger):
    window = user.window
    bar = window.model_bar
    prompts = user.page.prompt_bar
    configs = {"t5": t5_config(), "luong": recurrent_config(), "none": recurrent_config(attention="none")}
    folders = [write_random_model(user.folder / name, config) for name, config in configs.items()]
    chat = write_random_model(user.folder / "llama", llama_config())
    models = ["starter", "starter", "starter", *map(str, (*folders, chat, user.folder / "missing"))]

    def choose_a_task():
        """Or a language, though not the dialog that finds one."""
        box = bar.language
        if offered := [index for index in range(box.count()) if box.itemData(index) is not None]:
            box.setCurrentIndex(user.pick(offered))
            box.activated.emit(box.currentIndex())

    def write_a_prompt():
        if user.usable([prompts]):
            user.enter(prompts.prompt, user.pick(_PROMPTS))

    return [
        Action(1, lambda: window.model.open(user.pick(models))),
        Action(1, choose_a_task),
        Action(2, write_a_prompt),
        Action(0.5, lambda: user.press_a_button([prompts.reset])),
        Action(0.5, lambda: bar.search.raw.setChecked(user.chance.random() < 0.25)),
        Action(0.3, bar.search.fast.click),
        Action(0.3, lambda: bar.search.sample.setChecked(user.chance.random() < 0.25)),
        Action(0.3, user.page.editors.headings.unwrap.click),
        Action(0.7, lambda: bar.search.beam.setValue(user.chance.randint(1, 5))),
        Action(0.3, lambda: window.resize(user.chance.randint(900, 1500), user.chance.randint(600, 900))),
    ]
