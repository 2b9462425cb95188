// A model of AMD's synchroniser for bits that are independent.
module xpm_cdc_array_single #(
    parameter WIDTH = 2, DEST_SYNC_FF = 4, SRC_INPUT_REG = 1,
    // The model ignores these. They only guide synthesis, or turn on features that it always has.
    // verilator lint_off UNUSEDPARAM
    parameter INIT_SYNC_FF = 0, SIM_ASSERT_CHK = 0
    // verilator lint_on UNUSEDPARAM
) (
    input  logic src_clk, dest_clk,
    input  logic [WIDTH-1:0] src_in,
    output logic [WIDTH-1:0] dest_out
);
  logic [WIDTH-1:0] sent;

  xclhost_delay #(WIDTH, SRC_INPUT_REG) source (src_clk, src_in, sent);
  xclhost_delay #(WIDTH, DEST_SYNC_FF) destination (dest_clk, sent, dest_out);
endmodule
