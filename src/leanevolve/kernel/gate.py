"""The source gates: a scan of tokens here, and lists for the check on Lean's own parse."""

import contextlib
import re

from leanevolve.core.files import unix_text
from leanevolve.core.values import Span
from leanevolve.syntax.lexer import HOLES, code_tokens

START_MARKER = "-- EVOLVE-BLOCK-START"
END_MARKER = "-- EVOLVE-BLOCK-END"
MAX_NESTING = 500

# The text of a seed up to the end of its first marker, and from its second.
type SeedFrame = tuple[str, str]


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
    attribute set_option moduleDoc addDocString grindPattern
    check check_failure synth print printSig printAxioms printEqns where""")
_NOTATIONS = _words("""
    Lean.Parser.Command.notation Lean.Parser.Command.mixfix Mathlib.Notation3.notation3""")
_OTHER_COMMANDS = _words("""
    lemma Batteries.Tactic.Lemma.lemma Batteries.Tactic.Alias.alias Batteries.Tactic.Alias.aliasLR
    Lean.Parser.commandSeal__ Lean.Parser.commandUnseal__ Mathlib.Tactic.scopedNS
    Lean.Elab.Command.command_Irreducible_def____ Lean.Parser.Command.initialize_simps_projections
    Aesop.Frontend.Parser.addRules adaptationNoteCmd""")
_ATTRIBUTES = _words("""
    simp grind grind! grind? grind!? ext congr refl symm trans norm_cast push_cast coe
    reducible semireducible irreducible instance_reducible implicit_reducible expose no_expose
    instance default_instance class inline always_inline noinline specialize macro_inline
    match_pattern elab_as_elim induction_eliminator cases_eliminator defeq backward_defeq
    deprecated inherit_doc nolint pp_nodot wf_preprocess bv_normalize bitvec_to_nat int_toBitVec
    spec simps simps! gcongr mono fun_prop continuity measurability bound to_additive mk_iff
    aesop to_dual to_fun to_app reassoc elementwise higher_order push nontriviality algebraize
    arith_mult pp_with_univ stacks kerodon functor_norm mfld_simps rclike_simps parity_simps
    integral_simps coassoc_simps zify_simps qify_simps rify_simps""")
_OPTIONS = _words("""
    maxHeartbeats maxRecDepth maxSynthPendingDepth autoImplicit relaxedAutoImplicit hygiene
    smartUnfolding warningAsError quotPrecheck genInjectivity genSizeOf simprocs grind
    genSizeOfSpec aesop.warn.
    linter. pp. synthInstance. exponentiation. backward. tactic. grind. simp. format.""")


def parse_policy(holes: bool) -> dict[str, list[str]]:
    """What `lean/Judge/Gate.lean` lets through. Whatever is not listed is refused."""
    return {
        "commands": [
            *(f"Lean.Parser.Command.{k}" for k in _COMMANDS),
            *_NOTATIONS,
            *_OTHER_COMMANDS,
        ],
        "notations": _NOTATIONS,
        # `eval%` and `polyrith` run code or call a server.
        "keywords": [*_KEYWORDS, *(() if holes else sorted(HOLES)), "stop", "eval%", "polyrith"],
        "attributes": _ATTRIBUTES,
        "options": _OPTIONS,
    }


class GateError(Exception):
    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.line = line


def check_text(text: str, holes: bool = False, proposed: Span | None = None) -> None:
    """Refuse a forbidden token in the `proposed` part of the text, by default all of it.

    With `holes`, a `sorry` may stand.
    """
    refused = _REFUSED_TOKENS if holes else _REFUSED_TOKENS | HOLES
    (start, end), depth, after_aesop = proposed or (0, len(text)), 0, False
    for token in code_tokens(text):
        depth += (token.text in "([{⟨") - (token.text in ")]}⟩")
        after_aesop |= "aesop" in token.text
        # Only Lean's parser can tell Aesop's `unsafe` rules from the keyword.
        if not start <= token.start < end or (token.text == "unsafe" and after_aesop):
            continue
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


def frame_of(seed: bytes) -> SeedFrame | None:
    with contextlib.suppress(GateError):
        before, _, after = split_candidate(unix_text(seed.decode("utf-8-sig", errors="replace")))
        return before, after
    return None


def proposed_span(text: str, frame: SeedFrame | None) -> Span:
    """The text outside the markers is the user's own, on each side where it is the seed's."""
    before, _, after = split_candidate(text)
    own = [
        bool(frame) and unix_text(a) == b
        for a, b in zip((before, after), frame or ("", ""), strict=True)
    ]
    return len(before) * own[0], len(text) - len(after) * own[1]


def admit_candidate(candidate: bytes, max_bytes: int, frame: SeedFrame | None = None) -> str:
    """The text of a candidate that passes the first gate."""
    if len(candidate) > max_bytes:
        raise GateError(f"the file has {len(candidate):,} bytes, and the limit is {max_bytes:,}")
    try:
        text = candidate.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GateError(f"the file is not UTF-8 text (byte {error.start})") from None
    check_text(text, proposed=proposed_span(text, frame))
    return text
