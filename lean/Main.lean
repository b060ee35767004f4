import Elaborator.Server
import Judge.Claims

/-- One program with two roles, which never share a process. -/
def main : List String → IO UInt32
  | ["judge"] => Worker.runJudge *> pure 0
  | ["elaborator"] => Worker.runElaborator *> pure 0
  | _ => IO.eprintln "usage: worker judge | worker elaborator" *> pure 2
