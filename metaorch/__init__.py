"""metaorch's public interface is its command line and file formats. Every module is internal."""

__version__ = "0.1.0"
__all__ = ["__version__"]
