"""Every key here is made up."""

import pytest

from reducer.secrets import Secrets

KEY = "zq81madeupkey77120aa"


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("load(token='{}')", "hf_" + "aB3" * 8),
        ("login('{}')", "ghp_" + "aB3" * 12),
        ("login('{}')", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"),
        ("os.environ['API_KEY'] = '{}'", "k3y" * 4),
        ("os.environ.setdefault('MY_SECRET_KEY', '{}')", KEY),
        ("hub_token: str = '{}'", KEY),
        ("def load(auth='{}'): pass", KEY),
        ("headers = {{'Authorization': 'Bearer {}'}}", KEY),
        ("get('https://me:{}@example.org/model')", "hunter2"),
        ("get('https://example.org/model?v=1&api_key={}')", KEY),
        ("SETUP = 'export GITHUB_TOKEN={}'", KEY),
        ("connect('AccountName=x;AccountKey={};')", KEY),
        ("password = '{}'", "open sesame"),
        ("# password: {}", KEY),
    ],
)
def test_a_value_is_masked_wherever_it_shows(line, secret):
    secrets = Secrets.among([line.format(secret)], [], {})
    assert secret not in secrets.masked(line.format(secret))
    assert secrets.masked(f"cannot log in with {secret}.") == "cannot log in with MASKED."


@pytest.mark.parametrize(
    ("arguments", "environment"), [(["--token", KEY], {}), ([f"--api-key={KEY}"], {}), ([], {"HF_TOKEN": KEY})]
)
def test_arguments_and_the_environment_hold_secrets_too(arguments, environment):
    assert Secrets.among([], arguments, environment).masked(f"<{KEY}>") == "<MASKED>"


def test_half_a_secret_is_masked():
    assert Secrets.among([f"token = {KEY!r}"], [], {}).masked(f"'{KEY[:11]}'") == "'MASKED'"


def test_ordinary_code_stays_as_it_is(tmp_path):
    script = """
names = ["cls_token", "pos_embed_layer1", "patch_embed.proj.weight"]
tokens, pad_token = split("the_quick_brown_fox"), "<|endoftext|>"
load("bert-base-uncased", revision="9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", start_token="position_embedding_1")
config = {"tirx.s_tir.ldg32": True, "key": "layers.0.self_attn.k_proj", "pass": "BF16StorageLegalize"}
"""
    environment = {"PWD": str(tmp_path), "TOKENIZERS_PARALLELISM": "false", "USE_SECRET": "false"}
    text = f"{script} {tmp_path} false"
    assert Secrets.among([script], ["--max-tokens", "2048"], environment).masked(text) == text
