//! What each library writes for a spelling that only the other has.

use super::Rules;

/// PyTorch's names, between spaces, and what NumPy writes for them.
const IN_NUMPY: &[(&str, &str)] = &[
    ("permute", ".transpose(…)"),
    ("t", ".T"),
    ("movedim", "np.moveaxis(x, …)"),
    ("unsqueeze", "np.expand_dims(x, axis)"),
    ("expand expand_as", "np.broadcast_to(x, shape)"),
    ("contiguous", "np.ascontiguousarray(x)"),
    ("is_contiguous", ".flags.c_contiguous"),
    ("clone", ".copy()"),
    ("to type type_as float double half long int short char byte bool", ".astype(dtype)"),
    ("stride", ".strides, which counts bytes"),
    ("numel", ".size"),
    ("dim", ".ndim"),
    ("element_size", ".itemsize"),
    ("cat", "np.concatenate"),
    ("chunk tensor_split", "np.array_split"),
    ("unbind", "np.unstack"),
    ("unfold", "np.lib.stride_tricks.sliding_window_view"),
    ("repeat_interleave", "np.repeat"),
    ("gather take_along_dim", "np.take_along_axis"),
    ("index_select", "np.take"),
    ("fill_ zero_", ".fill(value)"),
    ("copy_", "x[...] = source"),
    ("tensor", "np.array"),
    ("clamp", ".clip(…)"),
];

const IN_TORCH: &[(&str, &str)] = &[
    ("strides", ".stride(), which counts elements"),
    ("astype", ".to(dtype)"),
    ("copy", ".clone()"),
    ("flags", ".is_contiguous()"),
    ("base", "._base"),
    ("fill", ".fill_(value)"),
    ("expand_dims", ".unsqueeze(dim)"),
    ("ascontiguousarray", ".contiguous()"),
    ("array", "torch.tensor"),
    ("array_split", "torch.tensor_split"),
    ("unstack", "torch.unbind"),
    ("take_along_axis", "torch.take_along_dim"),
    ("repeat", "torch.repeat_interleave"),
    ("pad", "F.pad, whose widths start at the last axis"),
];

impl Rules {
    /// This library's own way to write a lent spelling such as `.astype` or `np.cat`.
    pub fn counterpart(self, spelling: &str) -> Option<&'static str> {
        let name = spelling.rsplit('.').next()?;
        let mut table = self.either(IN_TORCH, IN_NUMPY).iter();
        table.find(|(names, _)| names.split(' ').any(|known| known == name)).map(|&(_, own)| own)
    }
}
