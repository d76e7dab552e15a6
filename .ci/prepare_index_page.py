"""Prepare a checkout for a package index: `python .ci/prepare_index_page.py REPOSITORY COMMIT`.

An index shows README.md without the files beside it, so its relative links and pictures would be
broken there. This points them at one commit of a GitHub repository, and adds the repository's
address to pyproject.toml. It edits both files in place, and the result is not to be committed.
"""

import argparse
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
# The path in a Markdown link that has no scheme, without its anchor.
RELATIVE_PATH = re.compile(r"(?<=\]\()(?!\w+:)[^)#]+")


def address(path: str, repository: str, commit: str) -> str:
    if not (ROOT / path).exists():
        raise SystemExit(f"README.md links to {path}, which does not exist")
    if (ROOT / path).is_dir():
        view = "tree"
    elif path.endswith(".png"):
        view = "raw"
    else:
        view = "blob"
    return f"{repository}/{view}/{commit}/{path}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="the address of the repository's front page")
    parser.add_argument("commit")
    arguments = parser.parse_args()
    repository, commit = arguments.repository, arguments.commit

    readme = ROOT / "README.md"
    text = readme.read_text("utf-8")
    text = RELATIVE_PATH.sub(lambda match: address(match[0], repository, commit), text)
    # A reader of the index installs by name, and not from a clone.
    readme.write_text(text.replace('pip install ".[', 'pip install "pysmooth-core['), "utf-8")

    links = {
        "Source": repository,
        "Issues": f"{repository}/issues",
        "Documentation": address("README.md", repository, commit) + "#manual",
        "Changelog": address("CHANGELOG.md", repository, commit),
    }
    with (ROOT / "pyproject.toml").open("a", encoding="utf-8") as settings:
        settings.write("\n[project.urls]\n")
        settings.writelines(f'{name} = "{link}"\n' for name, link in links.items())


if __name__ == "__main__":
    main()
