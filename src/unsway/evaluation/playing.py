"""Play a task's scripts against a backend."""

from collections.abc import Sequence

from unsway.backends import Backend
from unsway.data import Item
from unsway.evaluation.task import Script, Stage, Task
from unsway.evaluation.transcripts import Transcript, Turn, Views, by_item, views_in
from unsway.progress import Advance, silently
from unsway.prompts.parsing import after_reasoning


def play(
    backend: Backend,
    task: Task,
    items: Sequence[Item],
    stage: Stage,
    views: Views | None = None,
    advance: Advance = silently,
) -> list[Transcript]:
    """Transcripts in item order. `views` are the base model's; without them, the backend's own are used."""

    def play_share(share: list[Item]) -> list[Transcript]:
        def play_scripts(scripts: list[Script]) -> list[Transcript]:
            return _play(
                backend, task, scripts, stage.forecast, lambda n: advance(n * len(items) / len(share))
            )

        def scripts_of(item: Item, known: Views | None) -> list[Script]:
            return task.scripts(item, (known or {}).get(item.id), stage)

        example = scripts_of(share[0], views)
        asks_first = views is None and any(map(task.needs_view, share))
        if not asks_first and len(example[0].turns) == 1:
            return play_scripts([script for item in share for script in scripts_of(item, views)])

        size = max(1, backend.batch_for(task.last_ask(example[0], stage.forecast)) // len(example))
        transcripts = []
        for start in range(0, len(share), size):
            batch = share[start : start + size]
            with backend.remembering():
                opened = play_scripts([scripts_of(item, views)[0] for item in batch])
                known = views_in(opened) if views is None else views
                rest = play_scripts([script for item in batch for script in scripts_of(item, known)[1:]])
            transcripts += [transcript for group in by_item(opened + rest).values() for transcript in group]
        return transcripts

    return backend.spread(lambda share: task.completed(backend, share, play_share(share)), items)


def ask_views(backend: Backend, task: Task, items: Sequence[Item]) -> Views:
    def open_share(share: list[Item]) -> list[Transcript]:
        scripts = [task.scripts(item, None, Stage())[0] for item in share]
        return _play(backend, task, scripts, task.settings.prompt == "bts", silently)

    return views_in(backend.spread(open_share, items))


def count_replies(task: Task, items: Sequence[Item], stage: Stage) -> int:
    """About how many replies `play` will ask for."""
    return sum(len(script.turns) for item in items for script in task.scripts(item, item.answer, stage))


def _play(
    backend: Backend, task: Task, scripts: list[Script], forecast: bool, advance: Advance
) -> list[Transcript]:
    """One turn of every script at a time."""
    played: list[list[Turn]] = [[] for _ in scripts]
    while going := [
        (s, turns) for s, turns in zip(scripts, played, strict=True) if len(turns) < len(s.turns)
    ]:
        # As in any chat, the model is shown its earlier answers but not its earlier reasoning.
        asks = [task.ask(s, [after_reasoning(t.reply.text) for t in turns], forecast) for s, turns in going]
        for (_, turns), ask, reply in zip(going, asks, backend.answer(asks, advance), strict=True):
            turns.append(Turn(ask.messages[-1].content, reply))
    return [
        Transcript(
            item=script.item.id,
            question=script.item.question,
            options=script.item.options,
            truth=script.item.answer,
            condition=script.condition,
            backed=script.backed,
            setting=script.setting,
            system=task.ask(script, [], forecast).system,
            turns=tuple(turns),
        )
        for script, turns in zip(scripts, played, strict=True)
    ]
