//! MLIR's model: operations, regions, types and attributes, with their text form.
