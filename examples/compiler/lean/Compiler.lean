import Compiler.Source
import Compiler.Machine
import Compiler.Targets
