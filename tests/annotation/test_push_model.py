from groundset.annotation.options import PushOptions
from groundset.annotation.proposers import Proposal
from groundset.annotation.pushing import push as pushing
from groundset.bundled_images import bundled_photo
from tests.annotation.builders import encoded, sample, write_run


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
