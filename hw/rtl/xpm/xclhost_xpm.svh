// Reads the text parameters of the xpm_* macros, in any letter case. Each model includes this.

typedef logic [8*256-1:0] text_t;

function automatic bit is(text_t given, text_t lower);
  return (given | {256{8'h20}}) == (lower | {256{8'h20}});
endfunction

function automatic logic [4*256-1:0] from_hex(text_t digits);
  for (int i = 0; i < 256; i++) from_hex[4*i+:4] = digits[8*i+:4] + (digits[8*i+6] ? 4'd9 : 4'd0);
endfunction
