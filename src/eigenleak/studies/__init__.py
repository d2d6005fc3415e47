"""The jobs that join the parts: sweep, rescore, analyse, audit and export."""
