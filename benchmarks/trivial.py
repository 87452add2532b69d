"""The pipeline with trivial models, to measure and test everything else.

python -m benchmarks.trivial --input=POSTS --output=RUN [any flag of `beam run pipeline/curate.py`]
"""

import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from benchmarks.trivial_judges import TrivialJudges
from groundset.cli.beam_transform import Curate


def launch(flags, judges=TrivialJudges, **changes):
    """Gives the pipeline's result, or exits as `beam run` would."""
    pipeline = beam.Pipeline(options=PipelineOptions(["--preset=basic", "--reject-duplicates", *flags]))
    pipeline | Curate(judges=judges, **changes)
    return pipeline.run()


if __name__ == "__main__":
    launch(sys.argv[1:])
