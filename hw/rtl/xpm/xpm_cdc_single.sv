// A model of AMD's synchroniser for one bit.
module xpm_cdc_single #(
    parameter DEST_SYNC_FF = 4, SRC_INPUT_REG = 1,
    // The model ignores these. They only guide synthesis, or turn on features that it always has.
    // verilator lint_off UNUSEDPARAM
    parameter INIT_SYNC_FF = 0, SIM_ASSERT_CHK = 0
    // verilator lint_on UNUSEDPARAM
) (
    input  logic src_clk, dest_clk, src_in,
    output logic dest_out
);
  xpm_cdc_array_single #(.WIDTH(1), .DEST_SYNC_FF(DEST_SYNC_FF), .SRC_INPUT_REG(SRC_INPUT_REG)) bits (.*);
endmodule
