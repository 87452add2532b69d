import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import normalize

from groundset import DialogueGrounder, Grounder
from groundset.cli.main import main
from groundset.store.assets import models_folder
from groundset.training.grounding.multilingual import lexicon
from groundset.training.grounding.options import with_preset
from tests.training.dialogue.scenes import shot
from tests.training.grounding.builders import write_bert, write_owl, write_squares


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("multilingual")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROUNDSET_MODELS", str(models_folder()))
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.setattr(lexicon, "COMMON_WORDS", 20)
        yield write_squares(folder / "data", 12, 0), write_owl(folder / "owl"), write_bert(folder / "bert")


def test_the_preset_is_the_papers_recipe():
    recipe = with_preset({"preset": "multilingual", "epochs": None})
    names = ("model", "optimiser", "learning_rate", "weight_decay", "epochs", "batch_size")
    assert [recipe[name] for name in names] == ["multilingual", "adamw", 1e-4, 0.05, 2.5, 24]


def test_a_text_near_an_entry_takes_its_vector():
    torch.manual_seed(0)
    sources, targets = normalize(torch.randn(200, 32)), normalize(torch.randn(200, 16))
    aligned, loaded = lexicon.Lexicon(32, 16), lexicon.Lexicon(32, 16)
    aligned.align(sources, targets, torch.zeros(200))
    loaded.load_state_dict(aligned.state_dict())
    translations = normalize(sources + 0.4 * normalize(torch.randn(200, 32)))
    assert (loaded(translations) * targets).sum(1).min() > 0.95


@pytest.mark.parametrize("model", ["regions", "detector"])
def test_only_the_second_stage_trains_the_encoders_and_slowly(parts, tmp_path, model):
    data, owl, bert = parts
    flags = f"--model {model} --image-side 96 --width 16 --engine torch --device cpu --workers 1 --no-enrich"
    command = ["train-grounder", str(data), "--preset", "multilingual", *flags.split()]
    command += ["--detector", str(owl), "--text-model", str(bert), "--output", str(tmp_path)]
    assert main(command) == 0
    first, second = (
        load_file(tmp_path / "stage-1" / "training-state.safetensors"),
        tmp_path / "model.safetensors",
    )
    pretrained, trained, stored = (
        load_file(bert / "model.safetensors"),
        load_file(second),
        second.read_bytes(),
    )

    def change(part):
        return max(
            (trained[name] - first[f"weights/model.{name}"]).abs().max() for name in trained if part in name
        )

    layer = "encoder.layer.0.output.dense.weight"
    assert any(name.endswith(layer) and weight.equal(pretrained[layer]) for name, weight in first.items())
    assert not any("word_embeddings" in name for name in trained)
    # The stage has one step, and AdamW's first step is as long as its rate.
    assert change("encoder.layers.encoder") == pytest.approx(1e-5, rel=0.1)
    assert change("lexicon.remainder") == pytest.approx(1e-4, rel=0.1)
    assert model == "regions" or change("image_tower") == pytest.approx(1e-5, rel=0.2)

    second.unlink()
    assert main(command) == 0 and second.read_bytes() == stored  # from the two saved states
    stream = DialogueGrounder(Grounder.load(tmp_path, engine="torch", device="cpu"))
    stream.hear("赤い箱を取って。", 0)
    assert all(stream.watch(shot(), second).phrases[0].boxes for second in range(2))
