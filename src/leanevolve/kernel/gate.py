"""The source gates: a scan of tokens here, and lists for the check on Lean's own parse."""

import re

from leanevolve.syntax.lexer import HOLES, code_tokens

START_MARKER = "-- EVOLVE-BLOCK-START"
END_MARKER = "-- EVOLVE-BLOCK-END"
MAX_NESTING = 500


def _words(text: str) -> list[str]:
    return text.split()


_KEYWORDS = _words("""
    axiom unsafe partial extern implemented_by initialize builtin_initialize include_str
    elab elab_rules macro macro_rules syntax declare_syntax_cat simproc dsimproc simproc_decl
    run_tac run_cmd run_elab run_meta run_conv by_elab bv_check bv_decide?
    #eval #eval! #reduce #guard #guard_expr #guard_msgs #exit""")
_REFUSED_TOKENS = frozenset([*_KEYWORDS, "constant", "foreign"])
_COMMANDS = _words("""
    declaration mutual deriving section namespace end variable universe include omit open export
    attribute set_option notation mixfix moduleDoc addDocString grindPattern
    check check_failure synth print printSig printAxioms printEqns where""")
_OTHER_COMMANDS = _words("""
    lemma Batteries.Tactic.Lemma.lemma Batteries.Tactic.Alias.alias Batteries.Tactic.Alias.aliasLR
    Lean.Parser.commandSeal__ Lean.Parser.commandUnseal__""")
_ATTRIBUTES = _words("""
    simp grind grind! grind? grind!? ext congr refl symm trans norm_cast push_cast coe
    reducible semireducible irreducible instance_reducible implicit_reducible expose no_expose
    instance default_instance class inline always_inline noinline specialize macro_inline
    match_pattern elab_as_elim induction_eliminator cases_eliminator defeq backward_defeq
    deprecated inherit_doc nolint pp_nodot wf_preprocess bv_normalize bitvec_to_nat int_toBitVec
    spec simps simps! gcongr mono fun_prop continuity measurability bound to_additive mk_iff""")
_OPTIONS = _words("""
    maxHeartbeats maxRecDepth maxSynthPendingDepth autoImplicit relaxedAutoImplicit hygiene
    smartUnfolding warningAsError quotPrecheck genInjectivity genSizeOf simprocs grind
    linter. pp. synthInstance. exponentiation. backward. tactic. grind. simp. format.""")


def parse_policy(holes: bool) -> dict[str, list[str]]:
    """What `lean/Judge/Gate.lean` lets through. Whatever is not listed is refused."""
    return {
        "commands": [f"Lean.Parser.Command.{kind}" for kind in _COMMANDS] + _OTHER_COMMANDS,
        # Aesop's `tactic` rules, `eval%` and `polyrith` run code or call a server.
        "keywords": [*_KEYWORDS, *(() if holes else sorted(HOLES)), "stop", "eval%", "polyrith"],
        "attributes": _ATTRIBUTES,
        "options": _OPTIONS,
    }


class GateError(Exception):
    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.line = line


def check_text(text: str, holes: bool = False) -> None:
    """Refuse proposed text that has a forbidden token. With `holes`, a `sorry` may stand."""
    refused = _REFUSED_TOKENS if holes else _REFUSED_TOKENS | HOLES
    depth = 0
    for token in code_tokens(text):
        depth += (token.text in "([{⟨") - (token.text in ")]}⟩")
        if token.text in refused or depth > MAX_NESTING:
            line = text.count("\n", 0, token.start) + 1
            deep = f"nesting deeper than {MAX_NESTING}"
            fault = deep if depth > MAX_NESTING else f"`{token.text}`"
            raise GateError(f"line {line}: {fault} is not allowed", line)


def _marker_line(text: str, marker: str) -> re.Match[str]:
    lines = list(re.finditer(rf"^[ \t\ufeff]*+{marker}[ \t\r]*+(?:\n|\Z)", text, re.MULTILINE))
    if len(lines) != 1:
        raise GateError(f"there must be exactly one `{marker}` line, and there are {len(lines)}")
    return lines[0]


def split_candidate(text: str) -> tuple[str, str, str]:
    """Everything up to the end of the first marker's line, the block, and everything after it."""
    start, end = _marker_line(text, START_MARKER), _marker_line(text, END_MARKER)
    if end.start() < start.end():
        raise GateError(f"`{END_MARKER}` comes before `{START_MARKER}`")
    return text[: start.end()], text[start.end() : end.start()], text[end.start() :]


def admit_candidate(candidate: bytes, max_bytes: int) -> str:
    """The text of a candidate that passes the first gate."""
    if len(candidate) > max_bytes:
        raise GateError(f"the file has {len(candidate):,} bytes, and the limit is {max_bytes:,}")
    try:
        text = candidate.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GateError(f"the file is not UTF-8 text (byte {error.start})") from None
    split_candidate(text)
    check_text(text)
    return text
