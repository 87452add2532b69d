from groundset.annotation.options import PushOptions
from groundset.annotation.proposers import Proposal
from groundset.annotation.pulling.pull import live_tasks, pull
from groundset.annotation.pushing import push as pushing
from groundset.bundled_images import bundled_photo
from tests.annotation.builders import Denier, answers, encoded, rectangle, sample, submit, ticks, write_run


def tasks_in_order(project):
    return sorted(project.studio.sdk.tasks.list(project=project.id, fields="all"), key=lambda task: task.id)


def test_a_grounder_pre_fills_boxes_and_absences(groundset, project, title, tmp_path):
    post = sample("1", "a bus, not a giraffe", ("a bus", "a giraffe"), image=encoded(bundled_photo("bus")))
    run = write_run(tmp_path / "run", [post])
    groundset("push", run, "--studio-project", title, "--model", "zero-shot", "--engine", "torch")
    (task,) = tasks_in_order(project())
    box, ticks = task.predictions[0].result
    assert box["value"]["rectanglelabels"] == ["q0"] and box["value"]["width"] > 80
    assert ticks["value"]["choices"] == ["q1"]


class SureAsItsText:
    name = "sure"

    def propose(self, sample):
        return [Proposal((), float(sample.text)) if sample.text != "none" else None]


def test_the_least_certain_tasks_come_first(login, project, title, tmp_path, monkeypatch):
    monkeypatch.setattr(pushing, "BATCH_SIZE", 2)
    texts = ["0.9", "0.2", "none", "0.7", "0.1"]
    run = write_run(tmp_path / "run", [sample(text, text, (text,)) for text in texts])
    pushing.push(run, PushOptions(studio_project=title, least_certain_first=True), SureAsItsText())
    assert [task.data["text"] for task in tasks_in_order(project())] == ["none", "0.1", "0.2", "0.7", "0.9"]


def test_a_second_proposer_reaches_only_the_tasks_that_nobody_has_begun(studio, project, title, tmp_path):
    run = write_run(tmp_path / "run", [sample(name) for name in ("labelled", "drafted", "untouched")])
    options = PushOptions(studio_project=title)
    pushing.push(run, options)
    labelled, drafted, untouched = project().tasks()
    submit(studio, labelled, rectangle("q0"))
    studio.request("POST", f"tasks/{drafted['id']}/drafts", body={"result": [rectangle("q0")]})

    assert [pushing.push(run, options, Denier()).refreshed for _ in range(2)] == [1, 0]

    tasks = tasks_in_order(project())
    assert [len(task.predictions) for task in tasks] == [0, 0, 1]
    assert tasks[2].predictions[0].result[0]["value"]["choices"] == ["q0", "q1"]
    assert tasks[2].data | {"groundset": None} == untouched["data"] | {"groundset": None}
    assert studio.sdk.projects.get(project().id).model_version == tasks[2].predictions[0].model_version
    submit(studio, untouched, ticks("q0", "q1"))
    pull(live_tasks(run, options), run / "annotated", run)
    origins = {post: queries["my dog"].origin for post, queries in answers(run / "annotated").items()}
    assert origins == {"labelled": "drawn", "untouched": "accepted"}
